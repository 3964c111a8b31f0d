-- Lets a Redis that is out of memory decide for the counters that it has, and creates no others.
-- Redis refuses a script's write for lack of memory only if it is the first write command.

local NO_ROOM = 255 -- in place of a verdict

-- This changes nothing, since no list is so long. It fails either for that or for lack of memory.
local probe = redis.pcall('LSET', KEYS[1], '2147483647', '')

if string.find(probe.err, 'OOM', 1, true) then
  redis.pcall('LTRIM', KEYS[1], '0', '-1') -- a write that needs no memory, and changes nothing either

  local checkStored, commitStored = check, commit

  ---Reports whether a charge has to be left to the replica. An operator's never is.
  ---@param c Counter
  ---@param ch Charge
  ---@return boolean
  local function isSkipped(c, ch)
    if c.absent == nil then -- it has just been loaded
      c.absent = c.at == 0 and not c.ban
    end
    return c.absent == true and ch.op ~= INSPECT and ch.op ~= RESET and ch.op ~= UNBAN
  end

  check = function(c, ch)
    if isSkipped(c, ch) then
      return FITS
    end
    return checkStored(c, ch)
  end

  commit = function(c, ch, verdict, admitted)
    if isSkipped(c, ch) then
      return pack(READING, NO_ROOM, 0, 0, 0, 0, 0, 0, 0, 0, 0)
    end
    return commitStored(c, ch, verdict, admitted)
  end
end
