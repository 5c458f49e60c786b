-- wrk script. Arguments: a token, the number of robots, and a Cache-Control header if there is one.
local polls = {}

function init(arguments)
  local headers = { ["X-Access-Token"] = arguments[1], ["Cache-Control"] = arguments[3] }
  for robot = 1, tonumber(arguments[2]) do
    local body = string.format('{"dogCode":"DOG-%d"}', robot)
    polls[robot] = wrk.format("POST", "/remoteApi/getDogStateData", headers, body)
  end
end

function request()
  return polls[math.random(#polls)]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  local median = latency:percentile(50)
  io.write(string.format("\n%d %d %d %d %d\n", summary.requests, summary.duration, median, failed, errors.status))
end
