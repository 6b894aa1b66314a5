"""What models are made of: cohesions, similarities, likelihoods and priors."""
