"""Three Entail nodes on three NATS servers, under load and faults. `make e2e-cluster` runs it."""
