"""What is computed from data: statistics, k-means and one linear solve."""
