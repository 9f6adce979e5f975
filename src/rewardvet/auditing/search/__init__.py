"""Black-box search for exploits that no fixed probe makes."""
