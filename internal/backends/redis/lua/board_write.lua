-- Changes the board, unless somebody else has since it was read.
--
-- ARGV   the version read, a random text, then each name and value; an empty value removes
-- Reply  the new version, or an empty one if nothing was written
if current ~= known then
  return ''
end
local logField = 'log/' .. position(known)
local version = (position(known) + 1) % LOG_LENGTH .. '-' .. ARGV[2]

-- A full Redis allows HDEL, and lets a script that has run any write command go on writing.
redis.call('HDEL', board, logField)

redis.call('HSET', board, '', version)
local write = { known, version }
for i = 3, #ARGV, 2 do
  local name, value = ARGV[i], ARGV[i + 1]
  if value == '' then
    redis.call('HDEL', board, name)
  else
    redis.call('HSET', board, name, value)
  end
  table.insert(write, name)
end
redis.call('HSET', board, logField, cjson.encode(write))
return version
