-- The shortcut for the commonest call: fixed windows that are bare integers, with room for all
-- that is charged to them. It decides nothing. If any counter is otherwise, it puts everything
-- back, and the charges go to apply.lua instead.
--
-- KEYS     the counters, each once, and then any receipts.
-- ARGV[1]  for each counter: the cost to add, the most that may result, the period, and the end of
--          the window that the cost is for, or 0 for the current one.
-- ARGV[2]  for each receipt, as delivery.lua describes them: the new number, and its lifetime in ms.
-- Reply    as doubles, the time and then each counter's usage. Empty if nothing was done.

local AMOUNT, AMOUNT_SIZE = '<dddd', 32
local RECEIPT, RECEIPT_SIZE = '<dd', 16

local amounts, receipts, reply = ARGV[1], ARGV[2], { now, 0 }
local counters = #amounts / AMOUNT_SIZE
for k = counters + 1, #KEYS do
  local number = scan(RECEIPT, receipts, (k - counters - 1) * RECEIPT_SIZE + 1)
  if number <= (tonumber(call('MGET', KEYS[k])[1] or 0) or number) then -- it may have been applied
    return ''
  end
end

for k = 1, counters do
  local key = KEYS[k]
  local cost, most, period, mark = scan(AMOUNT, amounts, (k - 1) * AMOUNT_SIZE + 1)
  local windowEnd = now - now % period + period
  local used
  if cost == 1 then
    used = redis.pcall('INCR', key)
  else
    used = redis.pcall('INCRBY', key, format('%d', cost))
  end

  local fits = false
  local raised = k - 1 -- how many counters have been raised
  if type(used) == 'number' then -- otherwise it is an error, and the key is not a bare integer
    raised = k
    reply[k + 1] = used
    fits = used <= most and (mark == 0 or mark == windowEnd)
    if used == cost then
      call('PEXPIREAT', key, format('%d', windowEnd / 1000))
    elseif fits and mayBeStale then
      local expiry = clock + call('PTTL', key) * 1000
      fits = math.abs(expiry - windowEnd) < 5e5
    end
  end

  if not fits then
    for j = 1, raised do
      local added = scan(AMOUNT, amounts, (j - 1) * AMOUNT_SIZE + 1)
      if reply[j + 1] == added then
        call('DEL', KEYS[j])
      else
        call('DECRBY', KEYS[j], format('%d', added))
      end
    end
    return ''
  end
end

for k = counters + 1, #KEYS do
  local number, lifetime = scan(RECEIPT, receipts, (k - counters - 1) * RECEIPT_SIZE + 1)
  call('SET', KEYS[k], format('%d', number), 'PX', format('%d', lifetime))
end

if counters == 1 then -- as is usual on a cluster
  return pack('<dd', now, reply[2])
end
return pack('<' .. string.rep('d', #reply), unpack(reply))
