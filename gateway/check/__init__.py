"""`station-gateway check`: what a real site offers the gateway, found out with reads alone."""
