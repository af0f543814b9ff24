"""Four of Kueue's families in plain Python over parsed JSON, written with none of kubefold's code.

Admissions, finishes, admitted Workloads, and the sum and count of the wait for admission. Every contender is checked
against this recount. Quix Streams also runs it, to show what a fold costs that does next to nothing.
"""

from datetime import datetime

ADMISSIONS = "kueue_admitted_workloads_total"
FINISHES = "kueue_finished_workloads_total"
RUNNING = "kueue_admitted_active_workloads"
WAIT = "kueue_admission_wait_time_seconds"
SERIES = (ADMISSIONS, FINISHES, RUNNING, f"{WAIT}_sum", f"{WAIT}_count")

_ROLE = 'replica_role="leader"'
_UNBORN = {"queue": "", "admitted": None, "finished": False}


def is_workload(record):
    return "object" in record and record["kind"].endswith("/Workload")


def step(before, record):
    """The Workload's new facts, or None if it is gone, and what to add to which series."""
    workload, before = record["object"], before or _UNBORN
    status = workload.get("status", {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    admitted = conditions.get("Admitted")
    after = {
        "queue": status.get("admission", {}).get("clusterQueue", ""),
        "admitted": admitted["lastTransitionTime"] if admitted and admitted["status"] == "True" else None,
        "finished": "Finished" in conditions,
    }
    increments = []
    if record["type"] != "LISTED":
        priority = workload["spec"]["priorityClassRef"]["name"]
        labels = f'{{cluster_queue="{after["queue"]}",priority_class="{priority}",{_ROLE}}}'
        if after["admitted"] and after["admitted"] != before["admitted"]:
            requeued = conditions.get("Requeued")
            queued = requeued["lastTransitionTime"] if requeued else workload["metadata"]["creationTimestamp"]
            wait = int((datetime.fromisoformat(after["admitted"]) - datetime.fromisoformat(queued)).total_seconds())
            increments += [(ADMISSIONS + labels, 1), (f"{WAIT}_count{labels}", 1), (f"{WAIT}_sum{labels}", wait)]
        if after["finished"] and not before["finished"]:
            increments.append((FINISHES + labels, 1))
    if record["type"] == "DELETED":
        after = None
    if (was := _running_in(before)) != (now := _running_in(after)):
        changes = (was, -1), (now, 1)
        increments += [(f'{RUNNING}{{cluster_queue="{queue}",{_ROLE}}}', amount) for queue, amount in changes if queue]
    return after, increments


def _running_in(facts):
    return facts["queue"] if facts and facts["admitted"] and not facts["finished"] else ""
