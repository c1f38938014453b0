"""The cells of a workbook as text.

`python -m plumewatch.workbooks` reads it, since calamine takes memory for every cell up to the
last that is used, and aborts its process if there is not enough.
"""

import json
import subprocess
import sys

from plumewatch.errors import InputError

Cells = list[list[str]]

# A zip file, as .xlsx and .ods are, and the compound file of .xls.
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MOST_MEMORY_BYTES = 500_000_000
_LONGEST_S = 30


def is_workbook(data: bytes) -> bool:
    """Whether a file begins as a workbook does."""
    return data.startswith(_SIGNATURES)


def read_workbook(data: bytes, name: str) -> dict[str, Cells]:
    """The rows of each visible sheet, from row 1, by the sheet's name."""
    command = [sys.executable, "-P", "-m", "plumewatch.workbooks"]
    try:
        child = subprocess.run(
            command, input=data, capture_output=True, check=True, timeout=_LONGEST_S
        )
    except subprocess.SubprocessError:
        raise InputError(
            f"{name} is damaged, has a password, is too large or is no workbook: "
            "save the sheet as CSV"
        ) from None
    sheets: dict[str, Cells] = json.loads(child.stdout)
    return sheets


def _print_sheets() -> None:
    import io

    from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

    def text(cell: object) -> str:
        if isinstance(cell, float):
            # Every number is stored as a float, of which a spreadsheet shows 15 digits.
            return f"{cell:.15g}"
        if isinstance(cell, bool):
            return str(cell).upper()
        return cell.value if isinstance(cell, CellError) else str(cell)

    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
        # A dump would hold the cameras' passwords.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read())), {}
    for about in book.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            # A failed formula must not pass for an empty cell.
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            sheets[about.name] = [list(map(text, row)) for row in rows]
    json.dump(sheets, sys.stdout)


if __name__ == "__main__":
    _print_sheets()
