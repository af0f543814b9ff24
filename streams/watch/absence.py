"""Why a stream is not watched although nothing fails."""

from streams.sequence.records import Absence
from streams.watch.api import Api, ApiError
from streams.watch.discovery import Missing

UNNEEDED = Missing("absent", "it is needed only once its system's CRDs are installed")
NOT_GRANTED = Missing("absent", "without the right to list and watch it, counters of deleted namespaces never end")
UNSERVED = Missing("unsupported", "its CRD serves no version")
UNCONFIRMED = Missing("absent", "it is not installed, or serves no version; the right to get its CRD would tell")


def ask_for_crd(api: Api, kind_id: str, resource: str) -> Absence | None:
    """None if it exists. To discovery, a CRD that serves no version looks removed, but it still has its objects."""
    plural, group = resource.partition(".")[0], kind_id.partition("/")[0]
    if "." not in group:
        return "removed"  # No CRD has such a group.
    try:
        api.get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{group}")
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        return "removed" if error.code == 404 else "unknown"
    return None  # It may even serve a version by now, which discovery will soon show.
