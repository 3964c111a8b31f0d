-- What the scripts that read and write the board have in common.
--
-- KEYS[1] is the hash. Its field with the empty name is its version, and the fields log/0 to
-- log/999 are a ring with the latest writes. Each is a JSON list: the version before, the version
-- after, and the names written.
local board, known = KEYS[1], ARGV[1]
local LOG_LENGTH = 1000
local current = redis.call('HGET', board, '') or ''

-- position is where the log has the write that replaced a version. A version starts with that
-- number, unless its writer keeps no log.
local function position(version)
  return tonumber(string.match(version, '^(%d+)%-')) or 0
end

