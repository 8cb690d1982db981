"""The server: one supervisor process, and workers that share its gRPC port."""
