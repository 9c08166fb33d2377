"""Permission checks, lists and revocations, beside OpenFGA."""
