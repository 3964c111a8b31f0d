-- The full script is clock.lua, this file, the files of the algorithms that its charges
-- use, counter.lua and apply.lua, with the files of any features that script.go adds. It
-- translates the state changes of package algorithms, under the same names.
--
-- KEYS     the counters, and those that they start from, each once.
-- ARGV[1]  the distinct charges: CHARGE, then BAN and CALENDAR if its flags say so.
-- ARGV[2]  one STEP for each charge to apply, request after request.
-- Reply    the time as a double, then one READING for each step.
--
-- Everything is read first and written last, so an error (an unknown op, out of memory, a
-- read-only replica) leaves no trace.

---@class Charge
---@field algorithm Algorithm
---@field op integer
---@field deferred boolean
---@field advisory boolean
---@field quota boolean
---@field count integer
---@field period integer
---@field capacity integer
---@field cost integer
---@field need integer
---@field maxWait integer
---@field mark integer
---@field windowEnd integer
---@field ban? integer
---@field banAfter? integer
---@field banMax? integer

---@class Ban
---@field strikes integer
---@field strikesEnd integer
---@field ends integer
---@field length integer

---@class Counter
---@field used integer
---@field at integer zero if the counter was not in the store
---@field carry? integer
---@field ban? Ban
---@field lingers? boolean
---@field absent? boolean set by full.lua
---@field unreadable? boolean set by delivery.lua
---@field key string set by delivery.lua, and in every log
---@field changed Charge|false the last charge to change it

---@class Algorithm
---@field load fun(key: string, value: string|false, ch: Charge): Counter
---@field advance fun(c: Counter, ch: Charge)
---@field add fun(c: Counter, ch: Charge)
---@field refund fun(c: Counter, ch: Charge, cost: integer)
---@field undo fun(c: Counter, ch: Charge)
---@field backfill? fun(c: Counter, ch: Charge) set by backfill.lua
---@field usage? fun(c: Counter, ch: Charge): integer if it is not c.used
---@field turnIsLate? fun(c: Counter, ch: Charge): boolean
---@field frees? fun(c: Counter, cost: integer): integer
---@field details? fun(c: Counter): integer, integer, integer, integer
---@field startFrom? fun(c: Counter, other: Counter) if it takes more than the other's numbers
---@field restarts? boolean
---@field queues? boolean
---@field save fun(c: Counter, key: string, ch: Charge)

local TAKE, TRACK, RECORD, PEEK, REFUND, UNDO, INSPECT, RESET, UNBAN = 0, 1, 2, 3, 4, 5, 6, 7, 8
local FIXED_WINDOW, SLIDING_WINDOW, SLIDING_LOG, TOKEN_BUCKET, LEAKY_BUCKET = 0, 1, 2, 3, 4
local FITS, OVER, BANNED = 0, 1, 2
local MAX_COST = 2 ^ 51

---@type table<integer, Algorithm>
local algorithms = {}

---Go's Expiry: returns when the counter need not be stored, given when its usage lapses.
---@param c Counter
---@param ch Charge
---@param expiry number
---@return number
local function keptUntil(c, ch, expiry)
  if c.lingers and expiry > 0 then
    expiry = expiry + ch.period
  end
  local ban = c.ban
  if not ban then
    return expiry
  end
  return math.max(expiry, ban.strikesEnd, ban.ends + (ch.banMax or 0))
end

---@param key string
---@param value string
---@param expiry number
local function store(key, value, expiry)
  if expiry > now then
    call('SET', key, value, 'PXAT', format('%d', math.ceil(expiry / 1000)))
  else
    call('DEL', key)
  end
end

---Takes cost off c.used, never below zero.
---@param c Counter
---@param ch Charge
---@param cost integer
local function subtract(c, ch, cost)
  cost = math.min(cost, c.used)
  if cost > 0 then
    c.used = c.used - cost
    c.changed = ch
  end
end
