"""The deterministic simulation: the real engine on a virtual clock, with a seed that replays. See docs/proof.md."""
