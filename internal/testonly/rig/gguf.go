package rig

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// The sizes of a chain model. Each state of its chains takes one dimension of the embedding.
const (
	chainWidth   = 32
	chainContext = 32768
	ggufAlign    = 32
)

// The kinds of a token, as GGUF numbers them.
const (
	unknownToken int32 = 2
	controlToken int32 = 3
	userToken    int32 = 4
	byteToken    int32 = 6
)

// chainModel returns a llama model in the GGUF format that needs no training. Its one layer is all zeros, so the next
// token depends on the last alone. After the first text of a chain it says the others, a token each, and stops.
// Any other text is a token a byte.
func chainModel(chains [][]string) []byte {
	const endOfText = 2
	tokens := []string{"<unk>", "<s>", "</s>"}
	kinds := []int32{unknownToken, controlToken, controlToken}
	for b := range 256 {
		tokens = append(tokens, fmt.Sprintf("<0x%02X>", b))
		kinds = append(kinds, byteToken)
	}

	next := map[int]int{}
	for _, chain := range chains {
		for _, text := range chain {
			if !slices.Contains(tokens, text) {
				tokens = append(tokens, text)
				kinds = append(kinds, userToken)
			}
		}
		for i, text := range chain {
			next[slices.Index(tokens, text)] = endOfText
			if i+1 < len(chain) {
				next[slices.Index(tokens, text)] = slices.Index(tokens, chain[i+1])
			}
		}
	}

	embedding := make([]float32, len(tokens)*chainWidth)
	output := make([]float32, len(tokens)*chainWidth)
	state := 0
	output[endOfText*chainWidth] = 10
	for token := range tokens {
		following, isInChain := next[token]
		if !isInChain {
			embedding[token*chainWidth] = 1
			continue
		}
		state++
		embedding[token*chainWidth+state] = 1
		output[following*chainWidth+state] = 10
	}

	var f gguf
	f.describeLlama(tokens, kinds)
	f.addTensor("token_embd", embedding)
	f.addTensor("output", output)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		f.addTensor(name, slices.Repeat([]float32{1}, chainWidth))
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		f.addTensor("blk.0."+name, make([]float32, chainWidth*chainWidth))
	}
	return f.encode()
}

// gguf is a file of that format's version 3, while it is being built.
type gguf struct {
	keys, tensors     uint64
	meta, infos, data bytes.Buffer
}

// The types of a value, as GGUF numbers them.
const (
	ggufUint32  uint32 = 4
	ggufInt32   uint32 = 5
	ggufFloat32 uint32 = 6
	ggufString  uint32 = 8
	ggufArray   uint32 = 9
)

func (f *gguf) describeLlama(tokens []string, kinds []int32) {
	f.addKey("general.architecture", ggufString, "llama")
	f.addKey("llama.context_length", ggufUint32, uint32(chainContext))
	f.addKey("llama.embedding_length", ggufUint32, uint32(chainWidth))
	f.addKey("llama.feed_forward_length", ggufUint32, uint32(chainWidth))
	f.addKey("llama.block_count", ggufUint32, uint32(1))
	f.addKey("llama.attention.head_count", ggufUint32, uint32(1))
	f.addKey("llama.attention.layer_norm_rms_epsilon", ggufFloat32, float32(1e-5))

	f.addKey("tokenizer.ggml.model", ggufString, "llama")
	f.addKey("tokenizer.ggml.token_type", ggufArray, ggufInt32, uint64(len(kinds)), kinds)
	f.addKey("tokenizer.ggml.tokens", ggufArray, ggufString, uint64(len(tokens)))
	for _, token := range tokens {
		put(&f.meta, token)
	}
}

func (f *gguf) addKey(key string, value ...any) {
	f.keys++
	put(&f.meta, key)
	put(&f.meta, value...)
}

// addTensor adds rows of chainWidth numbers. A row's size is a multiple of ggufAlign, so no tensor needs padding.
func (f *gguf) addTensor(name string, numbers []float32) {
	const dimensions, typeF32 = uint32(2), uint32(0)
	f.tensors++
	put(&f.infos, name+".weight", dimensions, uint64(chainWidth), uint64(len(numbers)/chainWidth), typeF32, uint64(f.data.Len()))
	put(&f.data, numbers)
}

func (f *gguf) encode() []byte {
	const version = uint32(3)
	var file bytes.Buffer
	put(&file, []byte("GGUF"), version, f.tensors, f.keys, f.meta.Bytes(), f.infos.Bytes())
	put(&file, make([]byte, (ggufAlign-file.Len()%ggufAlign)%ggufAlign), f.data.Bytes())
	return file.Bytes()
}

// put appends values of a fixed size, and strings with their length first.
func put(to *bytes.Buffer, values ...any) {
	for _, value := range values {
		if text, isText := value.(string); isText {
			put(to, uint64(len(text)), []byte(text))
			continue
		}
		_ = binary.Write(to, binary.LittleEndian, value) // a Buffer takes everything
	}
}
