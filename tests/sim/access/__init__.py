"""The simulation's second workload: lockouts and drives, among the usual callers."""
