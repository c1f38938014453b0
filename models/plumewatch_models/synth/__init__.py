"""Generated pictures: smoke over photos, the demo's footage, and satellite scenes."""
