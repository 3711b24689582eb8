-- A room's boards, or one across rooms, as a copy of the standings up to some revision. Safe to repeat.
-- KEYS: the copy's state, each viewer's mark and entry time, the "all" board, the "online" board.
-- ARGV: the caller's revision and checksum, the keys' life, then one of
--   "page", board, first, last     "rank", board, member     "load", from, to, standings as JSON
-- Returns {1, answer} if the copy is the caller's, and otherwise {0, the revision it has reached}.
local state, viewers, all, online = unpack(KEYS)
local revision, checksum, life, action = unpack(ARGV)

local function sizes()
  return redis.call("HLEN", viewers) .. " " .. redis.call("ZCARD", all) .. " "
    .. redis.call("ZCARD", online)
end

local reached, sum, counted = unpack(redis.call("HMGET", state, "revision", "checksum", "sizes"))
-- Any one key may have been evicted, and a restored database reuses revisions.
if counted ~= sizes() or (reached == revision and sum ~= checksum) then
  redis.call("UNLINK", unpack(KEYS))
  reached, sum = "0", "0"
end

if action == "load" and reached == ARGV[5] then
  sum = tonumber(sum)
  for _, standing in ipairs(cjson.decode(ARGV[7])) do
    -- Scores stay text: Lua would print a large one rounded.
    local user, shown, score, entered, mark = unpack(standing)
    local held = redis.call("HGET", viewers, user)
    if held then
      local old_entered, old_mark = string.match(held, "(%d+) (%d+)")
      sum = sum - tonumber(old_mark)
      if shown == 0 or old_entered ~= entered then redis.call("ZREM", all, old_entered .. user) end
      if shown ~= 2 or old_entered ~= entered then redis.call("ZREM", online, old_entered .. user) end
    end
    if shown == 0 then
      redis.call("HDEL", viewers, user)
    else
      redis.call("HSET", viewers, user, entered .. " " .. mark)
      redis.call("ZADD", all, score, entered .. user)
      if shown == 2 then redis.call("ZADD", online, score, entered .. user) end
      sum = sum + tonumber(mark)
    end
  end
  reached, sum = ARGV[6], string.format("%.0f", sum % 4294967296)
  redis.call("HSET", state, "revision", reached, "checksum", sum, "sizes", sizes())
end

-- A copy that stays ahead of the database is left to expire.
if tonumber(reached) <= tonumber(revision) then
  for _, key in ipairs(KEYS) do redis.call("EXPIRE", key, life) end
end
if action == "load" or reached ~= revision then return {0, reached} end

local board = ARGV[5] == "online" and online or all
if action == "page" then return {1, redis.call("ZRANGE", board, ARGV[6], ARGV[7])} end
return {1, redis.call("ZRANK", board, ARGV[6])}
