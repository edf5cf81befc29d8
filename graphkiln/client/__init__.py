"""A typed client of the REST API."""

from graphkiln.client.client import Client
from graphkiln.client.errors import ServiceError, UnreachableError
from graphkiln.client.resources import Artifact, Dataset, Estimate, Job

__all__ = ["Artifact", "Client", "Dataset", "Estimate", "Job", "ServiceError", "UnreachableError"]
