"""Reading the JSON formats that we store. Each carries its version."""

import json
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from reid_engine.errors import ReidError, invalid, require_known_format

Stored = TypeVar("Stored", bound=BaseModel)


def parse_stored(kind: type[Stored], text: str | bytes, origin: object) -> Stored:
    """The default of the schema's `format` field is the newest version that this release reads."""
    try:
        fields = json.loads(text)
        require_known_format(str(origin), fields.get("format"), kind.model_fields["format"].default)
        return kind.model_validate(fields)
    except ValidationError as error:
        raise invalid(str(origin), error) from error
    except (ValueError, AttributeError, RecursionError) as error:
        raise ReidError(f"{origin} is damaged, and has been left as it is.") from error
