from entaildb.errors import EntailError


class ManifestError(EntailError, ValueError):
    """A pack's folder cannot be read for extraction."""


class ExtractionError(EntailError):
    """The extraction cannot be applied, or its findings cannot be read whole."""
