"""`verify_against`: a PyTorch function as the formula, with gradients, a sweep of layouts, and shrinking."""
