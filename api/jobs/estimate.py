"""The plan that a job would get, without submitting it."""

from sqlalchemy.orm import Session

from api.jobs.schemas import Estimate, EstimateRequest
from gpu_core import planning
from gpu_core.counts import Counts
from gpu_core.errors import GraphkilnError, SpecError
from gpu_core.spec import JobSpec
from jobstore.admission.refusal import best_fit
from jobstore.admission.sizing import Sizing
from jobstore.errors import describe
from jobstore.inputs import counts_of, find_inputs, inherit
from jobstore.owners import Owner
from jobstore.workers import live_machines


def estimate(session: Session, owner: Owner, request: EstimateRequest) -> Estimate:
    counts = request.counts or _counts_of_dataset(session, owner, request)
    sizing = Sizing(planning.resolve(inherit(session, owner, request), counts), counts)
    machines = live_machines(session)
    try:
        fit, refusal = best_fit(sizing, machines), None
    except GraphkilnError as error:
        # Without such a device here, the plan still tells what to rent or buy.
        fit, refusal = (sizing.options(machines) or sizing.options([]))[0], describe(error)
    spec = sizing.spec.model_dump(mode="json", exclude={"counts"})
    return Estimate.model_validate(
        fit.plan.model_dump()
        | {"device": fit.kind, "capacity_bytes": fit.offer, "refusal": refusal, "spec": spec}
    )


def _counts_of_dataset(session: Session, owner: Owner, request: EstimateRequest) -> Counts:
    spec = JobSpec.model_validate(request.model_dump(exclude={"counts"}))
    dataset = find_inputs(session, owner, spec)["dataset"]
    if dataset.counts is None:
        raise SpecError("dataset", f"{dataset.id} has not been parsed yet. Wait until it is ready.")
    return counts_of(dataset)
