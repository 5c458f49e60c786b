-- wrk script. Arguments: "queries" or "commands", a token, and a prefix that makes keys unique;
-- or "polls", a token, the number of robots, and a Cache-Control header if there is one.
local kind, prefix
local queries = {}
local headers = { ["Content-Type"] = "application/json" }
local count = 0

function init(arguments)
  kind, headers["X-Access-Token"], prefix = arguments[1], arguments[2], arguments[3]
  if kind == "polls" then
    headers["Cache-Control"] = arguments[4]
    for robot = 1, tonumber(arguments[3]) do
      local body = string.format('{"dogCode":"DOG-%d"}', robot)
      queries[robot] = wrk.format("POST", "/remoteApi/getDogStateData", headers, body)
    end
    return
  end
  -- Far more than there are connections, so that no two that are under way can share a read.
  for number = 1, 10000 do
    local body = string.format('{"pageNo":1,"pageSize":10,"deviceMode":"X%d"}', number)
    queries[number] = wrk.format("POST", "/remoteApi/dogPage", headers, body)
  end
end

function request()
  count = count + 1
  if kind == "polls" then
    return queries[math.random(#queries)]
  elseif kind == "queries" then
    return queries[count % #queries + 1]
  end
  -- Each run has its own 1,000 cameras: wrk hangs up on its last calls, whose twins would be refused.
  headers["Idempotency-Key"] = string.format("%08x-%s-%d", math.random(2 ^ 31), prefix, count)
  local body = '{"cameraCode":"CAM-%s-%d","ctrlType":3,"command":1,"value":1}'
  return wrk.format("POST", "/remoteApi/cameraCtrl", headers, string.format(body, prefix, count % 1000))
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  local median = latency:percentile(50)
  io.write(string.format("\n%d %d %d %d %d\n", summary.requests, summary.duration, median, failed, errors.status))
end
