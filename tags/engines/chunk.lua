-- Runs a program on one chunk, if Redis holds exactly the bytes that the caller expects.
-- KEYS: the sources, their digests, then scratch keys.
-- ARGV: the commands as JSON, then the sources' digests of 16 bytes each, joined.
-- Returns {0, the sources to load} or {1, what the reading commands gave}.
local sources = #ARGV[2] / 16
local missing = {}
for i = 1, sources do
  local wanted = string.sub(ARGV[2], 16 * i - 15, 16 * i)
  if redis.call("GET", KEYS[sources + i]) ~= wanted or redis.call("EXISTS", KEYS[i]) == 0 then
    missing[#missing + 1] = i - 1
  end
end
if #missing > 0 then
  return {0, missing}
end

-- Scratch keys are of no use to a replica or the append-only file.
if redis.set_repl then
  redis.set_repl(redis.REPL_NONE)
end
local results = {}
local ok, failure = pcall(function()
  for _, command in ipairs(cjson.decode(ARGV[1])) do
    for i = 2, #command do
      if type(command[i]) == "number" then
        command[i] = KEYS[command[i] + 1]
      end
    end
    local reply = redis.call(unpack(command))
    if command[1] ~= "BITOP" then
      results[#results + 1] = reply or ""
    end
  end
end)
for i = 2 * sources + 1, #KEYS do
  redis.call("DEL", KEYS[i])
end
if not ok then
  error(failure)
end
return {1, results}
