"""Runs a case through the Python API and records what happened, for judge.py. cases.page.ts does so for JS."""

import traceback

from tools.harness import wire
from tools.harness.driver import Driver, fetch_job


def observe(job: dict, provider: str) -> dict:
    driver = None
    try:
        driver = Driver(job, provider)
        outputs, stats = [], [driver.stats()]
        for feed in job["feeds"]:
            outputs.append(driver.step(feed))  # not copied, so that it shows if a later run overwrites them
            stats.append(driver.stats())
        outputs[-1] |= driver.read_carried()
        placement = [entry._asdict() for entry in driver.session.placement]
        return {"outputs": outputs, "stats": stats, "placement": placement}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}", "trace": traceback.format_exc()}
    finally:
        if driver:
            driver.release()


def observe_in_process(case) -> dict:
    """On the CPU provider."""
    model = case.model if case.is_whole_model else case.model.SerializeToString()
    return observe(
        {"model": model, "feeds": case.feeds, "carry": case.carry, "lasting": case.lasting, **case.settings}, "cpu"
    )


async def observe_url(url: str, provider: str) -> str:
    return wire.dumps(observe(await fetch_job(url), provider))
