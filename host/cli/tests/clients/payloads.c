/* Three ranges named by NVTX's extended payloads, each in another way. With one argument or two, a fourth has a
   name that cannot be read. */
#include <stddef.h>
#include <nvtx3/nvToolsExtPayload.h>

typedef struct { char flag; double weight; const char *name; } Pointed;
typedef struct { int step; char name[4]; } Embedded;

static uint64_t schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaEntry_t *entries, size_t count) {
    nvtxPayloadSchemaAttr_t attributes = {0};
    attributes.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                           NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES;
    attributes.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
    attributes.entries = entries;
    attributes.numEntries = count;
    return nvtxPayloadSchemaRegister(domain, &attributes);
}

int main(int argc, char **argv) {
    const uint64_t message = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE;
    const nvtxPayloadSchemaEntry_t pointed[] = {
        {0, NVTX_PAYLOAD_ENTRY_TYPE_CHAR}, {0, NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE}, {message, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING}};
    const nvtxPayloadSchemaEntry_t embedded[] = {
        {message, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, NULL, NULL, 4, offsetof(Embedded, name)}};
    const nvtxPayloadSchemaEntry_t wide[] = {{message, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF16, NULL, NULL, 2}};
    nvtxDomainHandle_t domain = nvtxDomainCreateA("app");
    Pointed first = {1, 0.5, "pushed"};
    Embedded second = {7, {'s', 't', 'e', 'p'}};
    nvtxPayloadData_t data[] = {{schema(domain, pointed, 3), sizeof first, &first},
                                {schema(domain, embedded, 1), sizeof second, &second},
                                {schema(domain, wide, 1), sizeof second, &second}};

    nvtxRangePushPayload(domain, &data[0], 1);
    nvtxRangePopPayload(domain, NULL, 0);
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, data, 2), NULL, 0);

    nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
    attributes.message.ascii = "overridden";
    first.name = "attached";
    NVTX_PAYLOAD_EVTATTR_SET_MULTIPLE_N(attributes, data, 1);
    nvtxDomainRangePushEx(domain, &attributes);
    nvtxDomainRangePop(domain);
    if (argc == 2) nvtxRangePushPayload(domain, &data[2], 1);
    /* Its schema belongs to another domain. */
    if (argc > 2) nvtxRangePushPayload(nvtxDomainCreateA("other"), &data[0], 1);
    return 0;
}
