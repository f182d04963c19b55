"""HTTP plumbing, shared by all APIs."""
