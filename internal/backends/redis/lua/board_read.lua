-- Reads the fields of the board that have been written since a version.
--
-- ARGV   the version known
-- Reply  the current version, then each name and value; an empty value has been removed.
--        Nothing if the log does not lead from the known version to the current one, or if
--        reading the whole hash would be quicker.
local MAX_FIELDS = 2 * LOG_LENGTH

local reply, seen, count = { current }, {}, 0
local version = known
for _ = 1, LOG_LENGTH do
  local text = redis.call('HGET', board, 'log/' .. position(version))
  local readable, write = pcall(cjson.decode, text)
  if not readable or type(write) ~= 'table' or write[1] ~= version or count > MAX_FIELDS then
    break
  end
  for i = 3, #write do
    local name = write[i]
    if not seen[name] then
      seen[name] = true
      count = count + 1
      table.insert(reply, name)
      table.insert(reply, redis.call('HGET', board, name) or '')
    end
  end
  version = write[2]
  if version == current then
    return reply
  end
end
return {}
