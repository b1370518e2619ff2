"""The one exception that stands for a mistake the user can fix."""


class GptreError(ValueError):
    """Bad input or settings. The message names the cause and the fix."""


def check_version(found: object, supported: int, *, what: str) -> None:
    """Refuse stored data whose format this release does not know."""
    if found != supported:
        raise GptreError(
            f"{what} has format version {found!r}, and this release of spacy_gptre "
            f"reads version {supported}. Upgrade spacy_gptre."
        )
