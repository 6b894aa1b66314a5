"""What a fit holds and shows."""
