-- Every change to the slots, atomically and on the server's clock.

local holders = KEYS[1] -- id -> end of its lease
local waiters = KEYS[2] -- id -> end of its lease
local queue = KEYS[3]   -- id -> place in line
local claims = KEYS[4]  -- id -> the claim as JSON

local op = ARGV[1]
local id = ARGV[2]
local json = ARGV[3]
local lease = tonumber(ARGV[4]) -- in milliseconds, like all times here
local ttl = tonumber(ARGV[5])   -- how long a grant stands: a lease, or until a reservation expires
local bells = ARGV[6]           -- followed by an id, the list on which that waiter sleeps

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function forget(who)
  redis.call('ZREM', holders, who)
  redis.call('ZREM', waiters, who)
  redis.call('ZREM', queue, who)
  redis.call('HDEL', claims, who)
end

-- Whatever the operation, lapsed leases go first.
for _, leases in ipairs({holders, waiters}) do
  for _, who in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', now)) do
    forget(who)
  end
end

if op == 'list' then
  local out = {}
  local function list(members, state)
    for _, who in ipairs(redis.call('ZRANGE', members, 0, -1)) do
      table.insert(out, state)
      table.insert(out, redis.call('HGET', claims, who) or '{}')
    end
  end
  list(holders, 'held')
  list(queue, 'queued')
  return out
end

if op == 'renew' and redis.call('ZSCORE', holders, id) then
  redis.call('ZADD', holders, now + ttl, id)
  return {'granted'}
end

local me = {} -- after a release it is empty, so that nothing blocks it and the whole queue is served
if op == 'release' then
  forget(id)
else
  me = cjson.decode(json)
end

local taken = {} -- key -> ids that hold it

local function claim_of(who)
  return cjson.decode(redis.call('HGET', claims, who) or '{}')
end

local function count_as_holder(who, claim)
  if type(claim.holds) ~= 'table' then return end -- missing, or JSON's null
  for _, key in ipairs(claim.holds) do
    taken[key] = taken[key] or {}
    table.insert(taken[key], who)
  end
end

-- Returns the index of the claim's first limit that is used up, or nothing.
local function blocked(claim)
  for i, limit in ipairs(claim.limits or {}) do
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

local function wake(who)
  if redis.call('EXISTS', bells .. who) == 0 then
    redis.call('RPUSH', bells .. who, 1)
    redis.call('PEXPIRE', bells .. who, lease)
  end
end

-- A server that has just started has lost, or loaded an old copy of, the leases
-- that hosts still hold. For one lease it only takes those back. Uptime is a
-- difference of whole seconds, so it may read up to one too high.
local uptime = tonumber(string.match(redis.call('INFO', 'server'), 'uptime_in_seconds:(%d+)'))
local starting = (uptime - 1) * 1000 < lease

for _, who in ipairs(redis.call('ZRANGE', holders, 0, -1)) do
  if who ~= id and who ~= me.replaces then
    count_as_holder(who, claim_of(who))
  end
end

-- The server no longer knows this lease. Its holder is still at work, so it goes before the queue.
if op == 'renew' then
  if starting or not blocked(me) then return grant() end
  return {'lost'}
end

-- Waiters ahead that fit go first, and are woken. One that does not fit holds up nobody.
for _, who in ipairs(redis.call('ZRANGE', queue, 0, -1)) do
  if who == id or starting or blocked(me) then break end
  local claim = claim_of(who)
  if not blocked(claim) then
    count_as_holder(who, claim)
    wake(who)
  end
end

if op == 'release' then return {'released'} end

local limit = blocked(me)
if not limit and not starting then return grant() end

if op == 'wait' then
  local last = redis.call('ZRANGE', queue, -1, -1, 'WITHSCORES')
  local place = (tonumber(last[2]) or 0) + 1
  redis.call('ZADD', queue, 'NX', place, id) -- NX: one that is in line keeps its place
  redis.call('ZADD', waiters, now + lease, id)
  redis.call('HSET', claims, id, json)
end

if not limit then return {'starting'} end
return {'full', tostring(limit - 1), unpack(taken[me.limits[limit].key] or {})}
