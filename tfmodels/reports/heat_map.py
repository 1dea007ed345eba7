"""A confusion matrix as a picture, since TensorBoard shows no SVG."""

import io

from PIL import Image, ImageDraw, ImageFont

from tfmodels.reports.confusion import Confusion

_CELL, _NAME_CHARACTERS = 38, 30
_SHADES = ((243, 23), (246, 70), (251, 180))  # red, green and blue, at no share and at the whole


def confusion_png(confusion: Confusion) -> bytes:
    """Returns a PNG, shaded by each row's shares. Classes are numbered, and named if the font has their letters."""
    font, shares = ImageFont.load_default(14), confusion.shares
    names = [name[:_NAME_CHARACTERS] if name.isascii() and name.isprintable() else "" for name in confusion.classes]
    left, top = int(max(map(font.getlength, ["True", *names]))) + _CELL + 16, _CELL + 16
    picture = Image.new("RGB", (left + _CELL * max(shares.shape[1], 2) + 8, top + _CELL * len(names) + 8), "white")
    draw = ImageDraw.Draw(picture)

    def write(text: object, row: float, column: float, anchor: str = "mm", colour: str = "black") -> None:
        draw.text((left + _CELL * (column + 0.5), top + _CELL * (row + 0.5)), str(text), colour, font, anchor)

    write("Predicted", -1.6, -0.5, "lm")
    write("True", -0.9, -1.5, "rm")
    for column in range(shares.shape[1]):
        write(column + 1 if column < len(names) else "other", -0.9, column)
    for row, name in enumerate(names):
        write(name, row, -1.5, "rm")
        write(row + 1, row, -1)
        for column, share in enumerate(shares[row]):
            x, y = left + _CELL * column, top + _CELL * row
            shade = tuple(int(light + (dark - light) * share**0.6) for light, dark in _SHADES)
            draw.rectangle((x, y, x + _CELL - 2, y + _CELL - 2), shade)
            if count := confusion.counts[row, column]:
                write(count, row, column, colour="white" if share > 0.4 else "black")
    picture.save(buffer := io.BytesIO(), "png", compress_level=1)
    return buffer.getvalue()
