"""From a MODEL to a reward, and from a POLICY to text."""
