"""Builds the bytes that a server sends, independently of the code under test."""

import json
import struct
import zlib

MAGIC, LONG_TOPIC_MAGIC = 0xDAA320A7, 0xDAA320AB


def record(body=b"body", *, sys_flag=0, magic=MAGIC, properties="UNIQ_KEY\x01ID\x02TAGS\x01a\x02", crc=None):
    """At offset 7, born at 1000 and stored at 2000."""
    crc = zlib.crc32(body) & 0x7FFFFFFF if crc is None else crc
    data = struct.pack(">IIiiqqi", magic, crc, 3, 0, 7, 4096, sys_flag)
    data += struct.pack(">q", 1000) + b"\xee" * (20 if sys_flag & 0x10 else 8)
    data += struct.pack(">q", 2000) + b"\xee" * (20 if sys_flag & 0x20 else 8)
    data += struct.pack(">iqi", 0, 0, len(body)) + body
    data += (b"\x00\x05" if magic == LONG_TOPIC_MAGIC else b"\x05") + b"topic"
    data += struct.pack(">h", len(properties.encode())) + properties.encode()
    return struct.pack(">i", 4 + len(data)) + data


def batch(*messages):
    """The body of a record that holds several, each given as its body and properties."""
    parts = [
        struct.pack(">i", len(body)) + body + struct.pack(">h", len(properties)) + properties.encode()
        for body, properties in messages
    ]
    return b"".join(struct.pack(">iiii", 16 + len(part), 0, 0, 0) + part for part in parts)


def json_frame(body=b"", **header):
    """Without the size in front, like `binary_frame`."""
    text = json.dumps({"code": 0, "opaque": 0, "flag": 1, "version": 409} | header).encode()
    return struct.pack(">i", len(text)) + text + body


def binary_frame(body=b"", remark=b"", **fields):
    """A reply with code 19 and opaque 5, from version 479."""
    entries = b"".join(
        struct.pack(">h", len(name)) + name.encode() + struct.pack(">i", len(value)) + value.encode()
        for name, value in fields.items()
    )
    header = struct.pack(">hbhiii", 19, 0, 479, 5, 1, len(remark)) + remark
    header += struct.pack(">i", len(entries)) + entries
    return struct.pack(">i", 1 << 24 | len(header)) + header + body


def route(addresses='{0:"127.0.0.1:10911",1:"127.0.0.1:10921"}', queues=4, perm=6):
    """As servers before 4.9.4 write it, with bare integer keys."""
    brokers = f'"brokerDatas":[{{"brokerAddrs":{addresses},"brokerName":"b"}}]'
    return (
        f'{{{brokers},"queueDatas":[{{"brokerName":"b","perm":{perm},"readQueueNums":{queues}}}]}}'.encode()
    )
