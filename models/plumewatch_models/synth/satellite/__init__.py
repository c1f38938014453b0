"""Synthetic Sentinel-2 pictures of smoke, as (H, W, 4) reflectance in `BANDS`."""

BANDS = ("B04", "B03", "B02", "B06")
