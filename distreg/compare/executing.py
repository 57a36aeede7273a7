"""Running independent jobs here, or on whatever executor the user brings."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor

from distreg.errors import ArgumentError


def run_all[Job, Result](
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    executor: Executor | None = None,
) -> list[Result]:
    """Return ``function(job)`` for every job, in the order of the jobs.

    For process pools and Dask, the function and the jobs must pickle. A job
    carries its own seed, so that the results do not depend on the executor.
    """
    if executor is None:
        return [function(job) for job in jobs]
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise ArgumentError(
            f"executor must be a concurrent.futures executor, not {executor!r}. "
            "Pass, say, ThreadPoolExecutor(4), or client.get_executor() for Dask."
        )
    futures = [executor.submit(function, job) for job in jobs]
    try:
        return [future.result() for future in futures]
    except BaseException:
        for future in futures:
            future.cancel()
        raise
