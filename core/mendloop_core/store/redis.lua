-- The Redis store's atomic operations. ARGV[1] names one, and the rest are its arguments.
--
--   job:ID        hash    version, status, position, queue, body, and the job's log:
--                         log:N is "START DATA". Pieces 1 to log_head are kept for good, and then
--                         those above log_dropped, up to log_last. In this hash, they go with the
--                         job even when a release that knows of no logs removes it.
--   ids           zset    every ID, for look-up by prefix
--   list:STATUS   zset    "POSITION ID"; list:all holds every job
--   due:QUEUE     zset    IDs by due time
--   blob:DIGEST   string
--   owned:ID      set     a job's digests
--   owners        hash    how many jobs own each digest
--   strays        zset    owners with no job yet, by the time of their last blob
--   counters      hash
--   changes       hash    "last" counts the writes of jobs, and N % CHANGES_KEPT is the ID of write N
local function key(name) return 'mendloop:' .. name end
local operations = {}

local CHANGES_KEPT = 1000
local SMALL_BLOB = 65536

-- At maxmemory Redis refuses a script's first write if it adds data, and none that follows a
-- deletion. So this lets through the small writes by which a job reaches its end.
local function even_if_full() redis.call('DEL', key('nothing')) end

local function note_change(id)
  local number = redis.call('HINCRBY', key('changes'), 'last', 1)
  redis.call('HSET', key('changes'), tostring(number % CHANGES_KEPT), id)
end

local function count(counts)
  for name, by in pairs(cjson.decode(counts)) do
    redis.call('HINCRBY', key('counters'), name, by)
  end
end

local function own(owner, digest)
  if redis.call('SADD', key('owned:' .. owner), digest) == 1 then
    redis.call('HINCRBY', key('owners'), digest, 1)
  end
  if redis.call('EXISTS', key('job:' .. owner)) == 0 then
    redis.call('ZADD', key('strays'), redis.call('TIME')[1], owner)
  end
end

function operations.read(id)
  local job, time = redis.call('HMGET', key('job:' .. id), 'body', 'version'), redis.call('TIME')
  return {job[1] or '', job[2] or '0', time[1], time[2]}
end

function operations.swap(id, version, body, status, position, queue, due, counts)
  local job, listed = key('job:' .. id), position .. ' ' .. id
  local old = redis.call('HMGET', job, 'version', 'status', 'position')
  if (old[1] or '0') ~= version or (old[3] or position) ~= position then
    -- The same write, sent again because its reply was lost, has succeeded.
    local next = tonumber(old[1] or '0') == tonumber(version) + 1
    return (next and redis.call('HGET', job, 'body') == body) and 1 or 0
  end
  even_if_full()
  note_change(id)
  redis.call('HSET', job, 'body', body, 'status', status, 'position', position, 'queue', queue)
  redis.call('HINCRBY', job, 'version', 1)
  if not old[1] then
    redis.call('ZADD', key('ids'), 0, id)
    redis.call('ZADD', key('list:all'), 0, listed)
    redis.call('ZREM', key('strays'), id)
  end
  if old[2] ~= status then
    if old[2] then redis.call('ZREM', key('list:' .. old[2]), listed) end
    redis.call('ZADD', key('list:' .. status), 0, listed)
  end
  if due == '' then
    redis.call('ZREM', key('due:' .. queue), id)
  else
    redis.call('ZADD', key('due:' .. queue), due, id)
  end
  count(counts)
  return 1
end

function operations.delete(id, version, counts)
  local old = redis.call('HMGET', key('job:' .. id), 'version', 'status', 'position', 'queue')
  if (old[1] or '0') ~= version then return 0 end
  -- A deletion comes first, as Redis then lets the script go on even when memory is full.
  redis.call('DEL', key('job:' .. id))
  if old[1] then
    note_change(id)
    redis.call('ZREM', key('ids'), id)
    redis.call('ZREM', key('list:all'), old[3] .. ' ' .. id)
    redis.call('ZREM', key('list:' .. old[2]), old[3] .. ' ' .. id)
    redis.call('ZREM', key('due:' .. old[4]), id)
  end
  for _, digest in ipairs(redis.call('SMEMBERS', key('owned:' .. id))) do
    if redis.call('HINCRBY', key('owners'), digest, -1) <= 0 then
      redis.call('HDEL', key('owners'), digest)
      redis.call('DEL', key('blob:' .. digest))
    end
  end
  redis.call('DEL', key('owned:' .. id))
  redis.call('ZREM', key('strays'), id)
  count(counts)
  return 1
end

-- A job is stored before its message is sent, so none that is still wanted can be in the list.
function operations.forget_queue(queue, list, counter)
  if redis.call('EXISTS', key('due:' .. queue)) == 1 then return end
  redis.call('DEL', list)
  if redis.call('HGET', key('counters'), counter) == '0' then
    redis.call('HDEL', key('counters'), counter)
  end
end

function operations.page(list, below, limit)
  local found = {}
  for _, listed in ipairs(redis.call('ZREVRANGEBYLEX', key(list), below, '-', 'LIMIT', 0, limit)) do
    local position, id = string.match(listed, '^(.*) (.*)$')
    found[#found + 1] = {position, redis.call('HGET', key('job:' .. id), 'body')}
  end
  return found
end

function operations.changes(cursor)
  local last, ids = tonumber(redis.call('HGET', key('changes'), 'last') or 0), {}
  local since = tonumber(cursor)
  if not since or since > last or last - since > CHANGES_KEPT then return {last} end
  for number = since + 1, last do
    ids[#ids + 1] = redis.call('HGET', key('changes'), tostring(number % CHANGES_KEPT))
  end
  return {last, ids}
end

function operations.put_blob(owner, digest, data)
  if #data <= SMALL_BLOB and redis.call('EXISTS', key('job:' .. owner)) == 1 then even_if_full() end
  redis.call('SET', key('blob:' .. digest), data, 'NX')
  own(owner, digest)
end

function operations.own_blob(owner, digest)
  if redis.call('EXISTS', key('blob:' .. digest)) == 0 then return 0 end
  own(owner, digest)
  return 1
end

function operations.share_blobs(owner, heir)
  even_if_full()
  for _, digest in ipairs(redis.call('SMEMBERS', key('owned:' .. owner))) do own(heir, digest) end
end

local function log_of(job)
  local log = redis.call('HMGET', job, 'log_head', 'log_dropped', 'log_last', 'log_end')
  return tonumber(log[1] or 0), tonumber(log[2] or 0), tonumber(log[3] or 0), tonumber(log[4] or 0)
end

local function whole(number) return string.format('%.0f', number) end

function operations.append_log(id, token, skipped, data, head_bytes, tail_bytes)
  local job = key('job:' .. id)
  if redis.call('EXISTS', job) == 0 or redis.call('HGET', job, 'log_token') == token then return end
  local head, dropped, last, size = log_of(job)
  local start, number = size + tonumber(skipped), last + 1
  size = start + #data
  -- The addition comes first, so that Redis refuses the whole script when its memory is full.
  redis.call('HSET', job, 'log:' .. whole(number), whole(start) .. ' ' .. data)
  if size <= tonumber(head_bytes) then head, dropped = number, number end
  while dropped < last do
    local oldest = 'log:' .. whole(dropped + 1)
    local from = tonumber(string.match(redis.call('HGET', job, oldest), '^%d+'))
    if from >= size - tonumber(tail_bytes) then break end
    redis.call('HDEL', job, oldest)
    dropped = dropped + 1
  end
  redis.call('HSET', job, 'log_head', whole(head), 'log_dropped', whole(dropped),
    'log_last', whole(number), 'log_end', whole(size), 'log_token', token)
end

function operations.read_log(id, after)
  local job, found = key('job:' .. id), {}
  local head, dropped, last = log_of(job)
  for _, span in ipairs({{1, head}, {dropped + 1, last}}) do
    for number = math.max(span[1], tonumber(after) + 1), span[2] do
      found[#found + 1] = {number, redis.call('HGET', job, 'log:' .. whole(number))}
    end
  end
  return found
end

function operations.set_note(topic, name, value)
  even_if_full()
  redis.call('HSET', key('notes:' .. topic), name, value)
end

function operations.swap_note(topic, name, old, value)
  local notes = key('notes:' .. topic)
  if (redis.call('HGET', notes, name) or '') ~= old then return 0 end
  even_if_full()
  if value == '' then redis.call('HDEL', notes, name) else redis.call('HSET', notes, name, value) end
  return 1
end

return operations[ARGV[1]](unpack(ARGV, 2))
