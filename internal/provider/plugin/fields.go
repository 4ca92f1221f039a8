package plugin

import "google.golang.org/protobuf/encoding/protowire"

// encodedField returns the encoded value of a field of an encoded message, or nil.
func encodedField(message []byte, want protowire.Number) []byte {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == want {
			return message[protowire.SizeTag(number):size]
		}
		message = message[size:]
	}
	return nil
}

// bytesField is encodedField for a string, bytes or a message.
func bytesField(message []byte, want protowire.Number) []byte {
	content, _ := protowire.ConsumeBytes(encodedField(message, want))
	return content
}
