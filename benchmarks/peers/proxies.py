"""Configurations for nginx and HAProxy."""

import json
from collections.abc import Mapping
from pathlib import Path

_ROBOT = {
    "dogCode": "DOG-001",
    "dogName": "North yard",
    "deviceMode": "X30",
    "ip": "192.0.2.10",
    "floor": "F1",
}
_PAGE = json.dumps({"success": True, "code": 200, "msg": "OK", "data": {"records": [_ROBOT] * 3, "total": 3}})


def _nginx(port: int, before: str, locations: str) -> str:
    temporary = "".join(
        f"{kind}_temp_path .; " for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    return f"""
        daemon off; master_process off; pid nginx-{port}.pid; error_log stderr crit;
        events {{ worker_connections 4096; }}
        http {{
            access_log off; keepalive_requests 10000000; default_type application/json; {temporary}
            {before}
            server {{ listen 127.0.0.1:{port} backlog=4096; {locations} }}
        }}"""


def instant_platform(port: int, locations: str = "") -> str:
    """It answers at once. A command's `data` is the time at which it arrived, to the millisecond."""
    reply = '{"success":true,"code":200,"msg":"OK","data":"$msec"}'
    return _nginx(
        port,
        "",
        f"location /remoteApi/dogPage {{ return 200 '{_PAGE}'; }} location / {{ return 200 '{reply}'; }}"
        + locations,
    )


def file_platform(port: int, files: Mapping[str, Path], chunked: bool) -> str:
    """The instant platform, but that it answers some operations with a file: as JSON if it is named so."""
    # A filter hides the length. Tomcat's chunks are of this size.
    framing = "ssi on; ssi_types *; output_buffers 1 8k;" if chunked else "sendfile on;"
    # An error page is how nginx answers a POST with a file.
    locations = (
        f"location = /remoteApi/{path} {{ error_page 418 =200 /{file.name}; return 418; }}"
        f"location = /{file.name} {{ root {file.parent}; {framing}"
        " types { application/json json; application/octet-stream bin; } }"
        for path, file in files.items()
    )
    return instant_platform(port, "".join(locations))


def nginx(port: int, upstream: str, prefix: str) -> str:
    """Its default, which does not send a POST again once it has been sent, with kept connections."""
    return _nginx(
        port,
        f"upstream platform {{ server {upstream}; keepalive 64; keepalive_requests 10000000; }}",
        f"location / {{ proxy_pass http://platform{prefix}/; proxy_http_version 1.1;"
        ' proxy_set_header Connection ""; }',
    )


def caching_nginx(port: int, upstream: str) -> str:
    """A micro-cache as nginx's guide has it: 1 s, one call to fill it, and the old answer while that is made."""
    return _nginx(
        port,
        f"proxy_cache_path cache-{port} keys_zone=micro:1m; upstream platform {{ server {upstream}; keepalive 64; }}",
        'location / { proxy_pass http://platform; proxy_http_version 1.1; proxy_set_header Connection "";'
        ' proxy_cache micro; proxy_cache_methods POST; proxy_cache_key "$uri $request_body";'
        " proxy_cache_valid 200 1s; proxy_cache_lock on; proxy_cache_use_stale updating; }",
    )


def haproxy(port: int, upstream: str, prefix: str) -> str:
    """Its default retries, which cover only a failure to connect and so are safe for a POST."""
    return f"""
        global
            nbthread 1
            maxconn 2000
        defaults
            mode http
            retries 3
            timeout connect 3s
            timeout client 60s
            timeout server 60s
        listen platform
            bind 127.0.0.1:{port}
            http-request set-path {prefix}%[path]
            server platform {upstream}
    """.rstrip(" ")
