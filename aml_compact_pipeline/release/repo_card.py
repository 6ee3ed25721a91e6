"""The front page of a Hub repo, which several datasets share."""

from huggingface_hub import DatasetCard

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.release.format import CARD
from aml_compact_pipeline.release.read import Release


def with_release(front: bytes, release: Release) -> str:
    """The page with this dataset's config and section brought up to date, and all else kept."""
    name = release.dataset
    try:
        text = front.decode("utf-8-sig")
        page = DatasetCard(text if text.startswith("---") else f"---\n{{}}\n---\n{text}")
    except Exception as error:  # The decoder, the YAML parser and the card's own checks share no base class.
        raise UserError(f"The repo's {CARD} cannot be read as a card ({error}). Mend it there.") from error
    own = DatasetCard((release.folder / CARD).read_text(encoding="utf-8"))

    config = own.data["configs"][0]
    config["config_name"] = name
    for files in config["data_files"]:
        files["path"] = f"{name}/{files['path']}"
    others = [other for other in page.data.get("configs") or [] if other.get("config_name") != name]
    page.data["configs"] = sorted([*others, config], key=lambda entry: entry["config_name"])
    # One licence in the header claims to cover everything in the repo.
    if not others and not page.data.get("license"):
        page.data["license"] = own.data.get("license")
    elif page.data.get("license") != own.data.get("license") and (others or own.data.get("license")):
        page.data["license"] = "other"
    tags = page.data.get("tags") or []
    page.data["tags"] = sorted({*([tags] if isinstance(tags, str) else map(str, tags)), *own.data["tags"]})

    start, end = f"<!-- aml-compact: {name} -->", f"<!-- end of {name} -->"
    before, _, rest = page.text.partition(start)
    after = rest.partition(end)[2]
    page.text = f"{before.rstrip()}\n\n{start}\n{own.text.strip()}\n{end}\n\n{after.lstrip()}"
    return page.content
