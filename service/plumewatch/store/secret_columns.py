"""The types of the columns that hold passwords."""

from sqlalchemy import JSON, Text

SecretText = Text
SecretJson = JSON
