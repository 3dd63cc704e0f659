package controller

import (
	"encoding/json"
	"errors"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// Message has one of the two.
type Message struct {
	Cluster string // or "" if the sender has none yet
	Raft    *raftpb.Message
	Beat    *Beat
}

type sentMessage struct {
	Cluster string `json:"cluster"`
	Raft    []byte `json:"raft,omitempty"`
	Beat    *Beat  `json:"beat,omitempty"`
}

// Encode returns m as it goes to another node.
func (m Message) Encode() []byte {
	step, _ := proto.Marshal(m.Raft) // nothing in these can fail
	text, _ := json.Marshal(sentMessage{m.Cluster, step, m.Beat})
	return text
}

// DecodeMessage reads what Encode returned.
func DecodeMessage(text []byte) (Message, error) {
	var sent sentMessage
	err := json.Unmarshal(text, &sent)
	m := Message{Cluster: sent.Cluster, Raft: new(raftpb.Message), Beat: sent.Beat}
	return m, errors.Join(err, proto.Unmarshal(sent.Raft, m.Raft))
}
