-- Puts up one replica's announcement, takes down those that have expired, and returns the rest.
--
-- KEYS[1]  a hash from each replica to its expiry in Unix ms, a space and its announcement
-- ARGV     the replica, its announcement, and for how many ms it stands; 0 takes it down
-- Reply    the announcements
local key, replica, ttl = KEYS[1], ARGV[1], tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

redis.call('HDEL', key, replica) -- after any write, a Redis that is out of memory allows the others
if ttl > 0 then
  local expiry = string.format('%d', now + ttl)
  redis.call('HSET', key, replica, expiry .. ' ' .. ARGV[2])
  redis.call('PEXPIREAT', key, expiry)
end

local announcements = {}
local fields = redis.call('HGETALL', key)
for i = 1, #fields, 2 do
  local expiry, announcement = string.match(fields[i + 1], '^(%d+) (.*)')
  if expiry and tonumber(expiry) > now then
    announcements[#announcements + 1] = announcement
  else
    redis.call('HDEL', key, fields[i])
  end
end
return announcements
