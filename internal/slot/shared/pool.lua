-- Every change to the slots, atomically and on the server's clock.
-- KEYS: holders and waiters (id -> lease end), queue (id -> arrival), claims (id -> JSON).
local holders, waiters, queue, claims = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local op, id, json, lease, ttl, bells = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function forget(who)
  redis.call('ZREM', holders, who)
  redis.call('ZREM', waiters, who)
  redis.call('ZREM', queue, who)
  redis.call('HDEL', claims, who)
end

for _, leases in ipairs({holders, waiters}) do
  for _, who in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', now)) do forget(who) end
end

if op == 'list' then
  local out = {}
  for kind, members in ipairs({holders, queue}) do
    for _, who in ipairs(redis.call('ZRANGE', members, 0, -1)) do
      table.insert(out, kind == 1 and 'held' or 'queued')
      table.insert(out, redis.call('HGET', claims, who) or '{}')
    end
  end
  return out
end

if op == 'renew' and redis.call('ZSCORE', holders, id) then
  redis.call('ZADD', holders, now + ttl, id)
  return {'granted'}
end

if op == 'release' then forget(id) end

local me = op == 'release' and {} or cjson.decode(json)
local taken = {} -- key -> ids that hold it

local function claim(who) return cjson.decode(redis.call('HGET', claims, who) or '{}') end

local function count(who, c)
  for _, key in ipairs(type(c.holds) == 'table' and c.holds or {}) do
    taken[key] = taken[key] or {}
    table.insert(taken[key], who)
  end
end

local function blocked(c)
  for i, limit in ipairs(c.limits or {}) do
    if #(taken[limit.key] or {}) >= limit.max then return i end
  end
end

local function grant()
  forget(id)
  if me.replaces then forget(me.replaces) end
  redis.call('ZADD', holders, now + ttl, id)
  redis.call('HSET', claims, id, json)
  return {'granted'}
end

-- A server that has just started has lost, or loaded an old copy of, the leases
-- that hosts still hold. For one lease it only takes those back. Uptime is a
-- difference of whole seconds, so it may read up to one too high.
local uptime = tonumber(string.match(redis.call('INFO', 'server'), 'uptime_in_seconds:(%d+)'))
local starting = (uptime - 1) * 1000 < lease

for _, who in ipairs(redis.call('ZRANGE', holders, 0, -1)) do
  if who ~= id and who ~= me.replaces then count(who, claim(who)) end
end

if op == 'renew' then
  if starting or not blocked(me) then return grant() end
  return {'lost'}
end

-- Waiters ahead that fit go first, and are woken. One that does not fit holds up nobody.
for _, who in ipairs(redis.call('ZRANGE', queue, 0, -1)) do
  if who == id or starting or blocked(me) then break end
  local c = claim(who)
  if not blocked(c) then
    count(who, c)
    if redis.call('EXISTS', bells .. who) == 0 then
      redis.call('RPUSH', bells .. who, 1)
      redis.call('PEXPIRE', bells .. who, lease)
    end
  end
end

if op == 'release' then return {'released'} end

local limit = blocked(me)
if not limit and not starting then return grant() end

if op == 'wait' then
  local last = redis.call('ZRANGE', queue, -1, -1, 'WITHSCORES')
  redis.call('ZADD', queue, 'NX', (tonumber(last[2]) or 0) + 1, id)
  redis.call('ZADD', waiters, now + lease, id)
  redis.call('HSET', claims, id, json)
end
if not limit then return {'starting'} end
return {'full', tostring(limit - 1), unpack(taken[me.limits[limit].key] or {})}
