"""The notebook: pinned findings, and the HTML report made from them."""
