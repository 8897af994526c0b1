/* Format 2's list of payloads, and the image that each of them gives. */
#include "package/grammar.h"

/* <<[20, {3: digest, 14: size, -302: coding, -303: base}, 3, 15]>>, less what it has no use for. */
static void read_payload(ets_reader *reader, ets_payload *payload)
{
    const uint32_t end = ets_enter(reader);

    ets_expect(reader, ETS_CBOR_ARRAY, 4);
    ets_expect_int(reader, SET_PARAMETERS);
    const uint32_t members = ets_read_head(reader, ETS_CBOR_MAP);
    ets_require(reader, members >= 2 && members <= 4);
    payload->stored_size = ets_read_digest_and_size(reader, payload->stored_digest);
    if (members >= 3) {
        ets_expect_int(reader, CODING);
        const uint32_t coding = ets_read_head(reader, ETS_CBOR_UINT);
        ets_require(reader, coding >= 1 && coding <= UINT8_MAX);
        payload->coding = (uint16_t)coding;
    }
    if (members == 4) {
        ets_expect_int(reader, BASE_DIGEST);
        ets_read_bytes(reader, payload->base_digest, sizeof payload->base_digest);
        payload->has_base = 1;
    }
    ETS_EXPECT_UINTS(reader, CHECK_IMAGE, REPORT_ALL);
    ets_leave(reader, end);
}

static uint32_t read_count(ets_reader *reader)
{
    const int32_t command = ets_read_int(reader);

    if (command == RUN_SEQUENCE) {
        return 1;
    }
    const uint32_t count = ets_read_head(reader, ETS_CBOR_ARRAY);

    ets_require(reader, command == TRY_EACH && count >= 2);
    return count;
}

void ets_read_payloads(ets_reader *reader, ets_package *package)
{
    ets_fields *fields = &package->fields;
    ets_payload *payloads = package->manifest.payloads;
    const uint32_t numbers = sizeof package->manifest.payloads / sizeof *payloads;
    const uint32_t count = read_count(reader);
    uint32_t patches = 0;

    for (uint32_t i = 0; i < count && reader->status == ETS_OK; i++) {
        ets_payload payload = {0};

        read_payload(reader, &payload);
        const bool full = payload.coding == 0;
        const uint32_t number = full ? 0 : ++patches;

        if (ets_require(reader, full ? i == 0 && payload.stored_size == fields->image_size
                                     : number < numbers && payload.stored_size > ETS_HEADER_SIZE)) {
            payloads[number] = payload;
        }
    }
    if (ets_require(reader, fields->header.payload <= patches)) {
        fields->payload = payloads[fields->header.payload];
    }
    /* An installed image has the number 0, whichever payload brought it. */
    ets_require(reader, !ets_is_patch(fields) ||
                            fields->payload.stored_size == ets_body_end(&fields->shape));
}

ets_shape ets_installed_shape(const ets_fields *fields)
{
    return (ets_shape){fields->image_header_size, fields->image_size - fields->image_header_size,
                       fields->shape.tlvs};
}

ets_header ets_installed_header(const ets_fields *fields)
{
    ets_header header = fields->header;

    header.payload = 0;
    header.header_size = (uint16_t)fields->image_header_size;
    header.body_size = fields->image_size - fields->image_header_size;
    return header;
}
