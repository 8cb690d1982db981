"""Pictures for people. A serving process never imports this package."""
