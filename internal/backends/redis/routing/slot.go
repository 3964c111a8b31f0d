package routing

// SlotCount is the number of slots in a Redis Cluster.
const SlotCount = 16384

// Slot returns the cluster slot of the keys that have this hash tag between their braces.
// Redis uses CRC-16/XMODEM.
func Slot(tag []byte) uint16 {
	var crc uint16
	for _, c := range tag {
		x := crc>>8 ^ uint16(c)
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return crc % SlotCount
}
