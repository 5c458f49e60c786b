"""The RocketMQ topic and group, seen without joining the group."""

from gateway.check.report import Result, Status
from gateway.rocketmq import RocketMQError, probe
from gateway.settings import RocketMQSettings


async def broker(settings: RocketMQSettings) -> Result:
    result = Result(check="broker", status=Status.FAIL, found="")
    try:
        report = await probe(settings.source())
    except RocketMQError as error:
        result.found = str(error)
        result.fix = "Check rocketmq.name_server, and that this machine can reach it."
        return result

    result.data = {
        "queues": report.queue_count,
        "backlog": report.backlog,
        "gateways": len(report.own_consumers),
        "otherConsumers": [*report.other_consumers],
    }
    if report.errors:
        result.found = "; ".join(report.errors)
        result.fix = (
            "If it advertises an address out of reach, set rocketmq.broker_address. Check the ACL keys."
        )
    elif report.other_consumers:
        result.found = f"Others consume in the group {settings.group}: {', '.join(report.other_consumers)}."
        result.fix = "Give the gateway a rocketmq.group of its own: it never gets what they take."
    elif len(report.own_consumers) > 1:
        result.status = Status.WARN
        result.found = (
            f"Several gateways are in the group {settings.group}: {', '.join(report.own_consumers)}."
        )
        result.fix = (
            "Give each ledger a rocketmq.group of its own. After a takeover, this passes in two minutes."
        )
    elif not report.queue_count:
        result.status, result.found = Status.WARN, f"No broker has the topic {settings.topic}."
        result.fix = "Check rocketmq.topic. A new platform may not have published yet."
    else:
        result.status = Status.OK
        result.found = f"{report.queue_count} queues, {report.backlog} messages waiting, no other consumer."
    return result
