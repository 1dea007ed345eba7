"""The settings of BHSG."""

from dataclasses import dataclass

from tfmodels.settings import Settings


@dataclass(frozen=True, kw_only=True)
class BHSGSettings(Settings):
    """The document embedding."""

    model: str = "bhsg"
