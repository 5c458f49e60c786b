"""A real Apache RocketMQ for tests: a NameServer, brokers, and Apache's Java client to publish with.

Run the tests through `.ci/rocketmq/run`; otherwise those that use `cluster` skip. Another folder gets the
fixture by importing it in its conftest.py. Methods block, so use `asyncio.to_thread` while a consumer runs.
"""

import base64
import contextlib
import json
import os
import random
import socket
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

VERSIONS = ("4.9.7", "5.3.3")
JARS = os.environ.get("ROCKETMQ_JARS")
ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"

JAVA_OPTIONS = [
    "-Xmx256m",
    "-Xss256k",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Drocketmq.broker.diskSpaceWarningLevelRatio=0.99",
    "-Drocketmq.broker.diskSpaceCleanForciblyRatio=0.99",
    *(
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in ("java.nio", "java.lang", "sun.nio.ch", "jdk.internal.ref")
    ),
]
BROKER_SETTINGS = {
    "brokerIP1": "127.0.0.1",
    "brokerIP2": "127.0.0.1",
    "autoCreateTopicEnable": "false",
    # The defaults take 1.5 GB of disk.
    "mappedFileSizeCommitLog": 16 * 1024 * 1024,
    "mappedFileSizeConsumeQueue": 200_000,
    "maxHashSlotNum": 1000,
    "maxIndexNum": 40_000,
    "diskMaxUsedSpaceRatio": 95,
    "enableCompaction": "false",
    "timerWheelEnable": "false",
    # A loaded machine must not make the broker answer "busy".
    "brokerFastFailureEnable": "false",
    "osPageCacheBusyTimeOutMills": 30_000,
}
GUARDED_SETTINGS = {
    "4": {"aclEnable": "true"},
    "5": {
        "authenticationEnabled": "true",
        "authenticationProvider": "org.apache.rocketmq.auth.authentication.provider."
        "DefaultAuthenticationProvider",
        "authenticationMetadataProvider": "org.apache.rocketmq.auth.authentication.provider."
        "LocalAuthenticationMetadataProvider",
        "initAuthenticationUser": json.dumps({"username": ACCESS_KEY, "password": SECRET_KEY}),
    },
}
LOGBACK = """<configuration>
<appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%m%n</pattern></encoder>
</appender><root level="WARN"><appender-ref ref="out"/></root></configuration>"""


@dataclass(frozen=True)
class Outgoing:
    """A message to publish. Two with the same `id` are duplicates. From 4 KiB up the producer compresses."""

    body: bytes
    tag: str = "a"
    queue: int = 0
    id: str = ""
    broker: str = "broker-a"


class Cluster:
    """`guarded` servers demand ACCESS_KEY and SECRET_KEY, and are set to write binary headers."""

    def __init__(self, version, home, *, guarded=False):
        links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
        if {link["ifname"] for link in links if link} != {"lo"}:
            raise RuntimeError("RocketMQ listens on every interface: run through .ci/rocketmq/run")
        self.version = version
        self.home = home
        self._guarded = guarded
        self._ports = {}
        self._servers = {}
        self._client = None
        self._client_kind = None
        self.name_server = self.address("namesrv")
        (home / "conf").mkdir()
        for name in ("namesrv", "broker"):
            (home / "conf" / f"logback_{name}.xml").write_text(LOGBACK)
        account = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY, "admin": True}
        (home / "conf" / "plain_acl.yml").write_text(json.dumps({"accounts": [account]}))
        (home / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")

    def address(self, server="broker-a"):
        """Where a server listens, across restarts."""
        if server not in self._ports:
            self._ports[server] = _free_port()
        return f"127.0.0.1:{self._ports[server]}"

    def start(self, server="broker-a", **overrides):
        """Starts "namesrv", or a broker of any other name, and waits until it is up."""
        settings = {"listenPort": self.address(server).partition(":")[2]}
        main = "namesrv.NamesrvStartup"
        if server != "namesrv":
            main = "broker.BrokerStartup"
            settings |= BROKER_SETTINGS | (GUARDED_SETTINGS[self.version[0]] if self._guarded else {})
            settings |= {"brokerName": server, "namesrvAddr": self.name_server} | overrides
            settings |= {"storePathRootDir": self.home / server, "haListenPort": self._ports[server] + 1}
        conf, log = self.home / f"{server}.conf", self.home / f"{server}.log"
        conf.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        options = ["-Drocketmq.serialize.type=ROCKETMQ"] if self._guarded else []
        with log.open("w") as output:
            arguments = [*options, f"org.apache.rocketmq.{main}", "-c", conf]
            process = self._servers[server] = self._java(arguments, stdout=output, stderr=output)
        deadline = time.monotonic() + 180
        while "boot success" not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{server} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def stop(self, server="broker-a", *, kill=False):
        """A killed broker keeps its messages, but forgets up to 5 s of commits."""
        process = self._servers.pop(server)
        if not kill:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(60)
        process.kill()
        process.wait()

    def restart(self, server="broker-a", *, kill=False):
        self.stop(server, kill=kill)
        self.start(server)

    def close(self):
        self._stop_client()
        for server in list(self._servers):
            self.stop(server, kill=True)

    def create_topic(self, topic=None, *, queues=1, broker="broker-a", queue_type=""):
        """Creates or resizes a topic, and returns its name once the NameServer has it."""
        topic = topic or f"topic-{uuid.uuid4().hex}"
        self._ask([("topic", self.address(broker), topic, queues, broker, queue_type)])
        return topic

    def publish(self, topic, messages, *, compression="ZLIB"):
        """Sends each `Outgoing` in order and returns their ids. `compression` may also be LZ4 or ZSTD."""
        commands = [
            ("send", m.broker, topic, m.queue, m.tag, m.id, base64.b64encode(m.body).decode())
            for m in messages
        ]
        return self._ask(commands, compression=compression)

    def publish_batch(self, topic, messages):
        """Sends them in one request and returns their ids. The client is 5.x, which gives a batch an id too."""
        parts = (word for m in messages for word in (m.tag, base64.b64encode(m.body).decode()))
        (ids,) = self._ask(
            [("batch", messages[0].broker, topic, messages[0].queue, *parts)], version=VERSIONS[-1]
        )
        return ids.split(",")

    def set_offset(self, group, topic, queue, offset, *, broker="broker-a"):
        """Commits an offset for the group, as another client would."""
        self._ask([("offset", broker, group, topic, queue, offset)])

    @contextlib.contextmanager
    def java_member(self, group, topic):
        """Keeps Apache's push consumer in the group, and yields its client id."""
        (client_id,) = self._ask([("join", group, topic)])
        try:
            yield client_id
        finally:
            self._ask([("leave",)])

    def overwrite(self, marker, replacement, *, shift=0, broker="broker-a"):
        """Damages the running broker's store, `shift` bytes after the first `marker`."""
        for path in (self.home / broker / "commitlog").iterdir():
            if (at := path.read_bytes().find(marker)) >= 0:
                with path.open("r+b") as file:
                    file.seek(at + shift)
                    file.write(replacement)
                return
        raise LookupError(marker)

    def _ask(self, commands, *, compression="ZLIB", version=None):
        if (kind := (compression, version or self.version)) != self._client_kind:
            self._stop_client()
            arguments = [f"-Drocketmq.message.compressType={compression}", "Client"]
            arguments += [self.name_server, ACCESS_KEY, SECRET_KEY]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self._client, self._client_kind = self._java(arguments, version, **pipes), kind
        client = self._client

        def write():
            client.stdin.writelines("\t".join(map(str, command)) + "\n" for command in commands)
            client.stdin.flush()

        # Writing and reading at once, or both pipes fill up.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(write)
            lines = (line.rstrip("\n") for line in client.stdout if line.startswith(("ok\t", "failed\t")))
            answers = [next(lines, "failed\tthe Java client ended").split("\t", 1) for _ in commands]
        if failures := [text for word, text in answers if word != "ok"]:
            raise RuntimeError(f"{len(failures)} of {len(commands)} commands failed: {failures[0]}")
        return [text for _, text in answers]

    def _stop_client(self):
        if self._client:
            self._client.kill()
            self._client.communicate()
            self._client = self._client_kind = None

    def _java(self, arguments, version=None, **streams):
        jars = Path(JARS) / (version or self.version)
        places = [f"-Duser.home={self.home}", f"-Djava.io.tmpdir={self.home}"]
        places += [f"-Djdk.net.hosts.file={self.home}/hosts", "-cp", f"{jars}/lib/*:{jars}/classes"]
        environment = os.environ | {"ROCKETMQ_HOME": str(self.home), "NAMESRV_ADDR": self.name_server}
        command = ["java", *JAVA_OPTIONS, *places, *arguments]
        return subprocess.Popen(command, env=environment, cwd=self.home, **streams)


def _free_port():
    """Below the ephemeral range, so that it stays free over a restart. A broker also takes -2 and +1."""
    while True:
        port = random.SystemRandom().randrange(10_000, 30_000, 4)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextlib.contextmanager
def running(version, home, *, guarded=False):
    """A cluster with its NameServer and "broker-a" up."""
    if not JARS:
        pytest.skip("needs a real RocketMQ: run through .ci/rocketmq/run")
    with contextlib.closing(Cluster(version, home, guarded=guarded)) as started:
        started.start("namesrv")
        started.start("broker-a")
        yield started


@pytest.fixture(scope="module", params=VERSIONS)
def cluster(request, tmp_path_factory):
    """Each release in turn, shared by a module's tests, which use topics and groups of their own."""
    with running(request.param, tmp_path_factory.mktemp("rocketmq")) as started:
        yield started
