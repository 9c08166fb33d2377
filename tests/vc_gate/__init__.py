"""The gate of the consistency pack: `python -m vc_gate`. packs/consistency/README.md describes it."""
