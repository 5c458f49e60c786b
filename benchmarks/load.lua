-- wrk script. Arguments: "queries" or "commands", a token, and a prefix that makes keys unique.
local kind, prefix, query
local headers = { ["Content-Type"] = "application/json" }
local count = 0

function init(arguments)
  kind, headers["X-Access-Token"], prefix = arguments[1], arguments[2], arguments[3]
  query = wrk.format("POST", "/remoteApi/dogPage", headers, '{"pageNo":1,"pageSize":10,"deviceMode":"X30"}')
end

function request()
  if kind == "queries" then
    return query
  end
  -- Each run has its own 1,000 cameras: wrk hangs up on its last calls, whose twins would be refused.
  count = count + 1
  headers["Idempotency-Key"] = string.format("%08x-%s-%d", math.random(2 ^ 31), prefix, count)
  local body = '{"cameraCode":"CAM-%s-%d","ctrlType":3,"command":1,"value":1}'
  return wrk.format("POST", "/remoteApi/cameraCtrl", headers, string.format(body, prefix, count % 1000))
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  io.write(string.format("\n%d %d %d %d\n", summary.requests, summary.duration, latency:percentile(50), failed))
end
