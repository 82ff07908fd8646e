// Package placement decides which brokers hold and lead each partition. It asks no server.
//
// A plan removes no replica without adding one, and never leaves a partition in fewer racks. It evens out each topic
// first, as one table may have most of the traffic, and then all topics together. A plan of a plan changes nothing.
package placement

import (
	"cmp"
	"maps"
	"slices"
)

// Racks has each broker's rack, which may be empty, by the broker's id.
type Racks map[int32]string

// Topic is a topic's partitions.
type Topic struct {
	// Replicas lists each partition's brokers, with its preferred leader first.
	Replicas [][]int32
	// Replication is the least number of them that it is to have, and at most the number of brokers.
	Replication int
}

// Plan returns the new replicas of some topics, in their order.
func Plan(racks Racks, topics []Topic) [][][]int32 {
	p := planner{racks: racks, brokers: slices.Sorted(maps.Keys(racks))}
	for _, topic := range topics {
		var partitions [][]int32
		for _, replicas := range topic.Replicas {
			partitions = append(partitions, slices.Clone(replicas))
		}
		p.topics = append(p.topics, partitions)
	}
	held := p.count(func(replicas []int32) []int32 { return replicas })
	for i, topic := range topics {
		p.addReplicas(p.topics[i], topic.Replication, held[i])
	}
	p.evenOut(held, p.moveReplica)
	p.evenOut(p.count(func(replicas []int32) []int32 { return replicas[:1] }), p.moveLeader)
	return p.topics
}

type planner struct {
	racks   Racks
	brokers []int32
	topics  [][][]int32
}

// load counts replicas or leaders by broker: of one topic, and of all.
type load struct{ topic, all map[int32]int }

func (l load) add(broker int32, n int) {
	l.topic[broker] += n
	l.all[broker] += n
}

// gains reports whether one less on a broker and one more on another would be more even.
func (l load) gains(from, to int32) bool {
	excess := l.topic[from] - l.topic[to]
	return excess > 1 || excess == 1 && l.all[from]-l.all[to] > 1
}

func (p *planner) count(counted func(replicas []int32) []int32) (loads []load) {
	all := map[int32]int{}
	for _, partitions := range p.topics {
		l := load{topic: map[int32]int{}, all: all}
		for _, replicas := range partitions {
			for _, broker := range counted(replicas) {
				l.add(broker, 1)
			}
		}
		loads = append(loads, l)
	}
	return loads
}

func (p *planner) inRackOf(broker int32, replicas []int32) (count int) {
	for _, other := range replicas {
		if p.racks[other] == p.racks[broker] {
			count++
		}
	}
	return count
}

func (p *planner) addReplicas(partitions [][]int32, replication int, held load) {
	for i := range partitions {
		for len(partitions[i]) < replication {
			replicas := partitions[i]
			free := slices.DeleteFunc(slices.Clone(p.brokers), func(b int32) bool { return slices.Contains(replicas, b) })
			best := slices.MinFunc(free, func(a, b int32) int {
				return cmp.Or(p.inRackOf(a, replicas)-p.inRackOf(b, replicas), held.topic[a]-held.topic[b], held.all[a]-held.all[b])
			})
			partitions[i] = append(replicas, best)
			held.add(best, 1)
		}
	}
}

// evenOut makes moves for as long as one gains. Each lowers a sum of squares, so they end.
func (p *planner) evenOut(loads []load, move func(partitions [][]int32, from, to int32) bool) {
	for moved := true; moved; {
		moved = false
		for i, l := range loads {
			for _, from := range p.brokers {
				for _, to := range p.brokers {
					if l.gains(from, to) && move(p.topics[i], from, to) {
						l.add(from, -1)
						l.add(to, 1)
						moved = true
					}
				}
			}
		}
	}
}

// moveReplica moves one of a topic's replicas between two brokers, and reports whether there was one that could.
func (p *planner) moveReplica(partitions [][]int32, from, to int32) bool {
	for _, replicas := range partitions {
		at := slices.Index(replicas, from)
		keepsRacks := p.racks[from] == p.racks[to] || p.inRackOf(to, replicas) < p.inRackOf(from, replicas)
		if at >= 0 && !slices.Contains(replicas, to) && keepsRacks {
			replicas[at] = to
			return true
		}
	}
	return false
}

// moveLeader has one broker lead a partition less and another one more. If they share none, brokers between
// them each take one and give one up.
func (p *planner) moveLeader(partitions [][]int32, from, to int32) bool {
	visited := map[int32]bool{}
	var pass func(leader int32) bool
	pass = func(leader int32) bool {
		visited[leader] = true
		led := slices.DeleteFunc(slices.Clone(partitions), func(replicas []int32) bool { return replicas[0] != leader })
		for _, replicas := range led {
			if at := slices.Index(replicas, to); at > 0 {
				replicas[0], replicas[at] = to, leader
				return true
			}
		}
		for _, replicas := range led {
			for at, next := range replicas {
				if !visited[next] && pass(next) {
					replicas[0], replicas[at] = next, leader
					return true
				}
			}
		}
		return false
	}
	return pass(from)
}
