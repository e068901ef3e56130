"""What results are compared with: plain formulas, their rounding bounds, and inputs that are hard for them."""
