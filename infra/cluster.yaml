AWSTemplateFormatVersion: "2010-09-09"
Description: An MSK cluster for binwake, in the database's VPC or a new one. Its outputs are parameters of template.yaml.

Parameters:
  DatabaseVpc:
    Type: String
    Default: ""
    AllowedPattern: "(vpc-[0-9a-f]+)?"
    Description: The VPC that the database is in. Empty makes a new one, which you then peer with the database's.
  DatabaseGroup:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+)?"
    Description: The source's security group in DatabaseVpc, which is made to admit binwake. It may be empty.
  TargetGroup:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+)?"
    Description: The same for a target database, if it has another group or another port.
  DatabasePort:
    Type: Number
    Default: 3306
    Description: The source's port. PostgreSQL's is 5432.
  TargetPort:
    Type: Number
    Default: 0
    Description: The target's port, if it has another.
  Network:
    Type: String
    Default: 10.42.0.0/16
    Description: >-
      In DatabaseVpc, a /22 of its addresses that no subnet has, such as 172.31.240.0/22.
      For a new VPC, its addresses, which must not overlap those of a network that it will be peered with.
  InternetGateway:
    Type: String
    Default: ""
    AllowedPattern: "(igw-[0-9a-f]+)?"
    Description: The internet gateway of DatabaseVpc, for the NAT gateway. Empty makes one, for a VPC that has none.
  PrivateSubnets:
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+){1,2})?"
    Description: >-
      Subnets of DatabaseVpc that have a NAT gateway already, one for each zone, with commas between them.
      With them, Network and InternetGateway have no use, and no second NAT gateway is made.
  Zones:
    Type: Number
    AllowedValues: [2, 3]
    Default: 3
    Description: Three zones get a broker each. Two get two each, as every record is kept three times.
  BrokerType:
    Type: String
    Default: kafka.m7g.large
    Description: Not kafka.t3.small, which refuses more than four new connections a second under IAM.
  BrokerStorageGiB:
    Type: Number
    Default: 100
  KafkaVersion:
    Type: String
    Default: 3.9.x
    Description: Capture's transactions need 3.8 or later under IAM.

Rules:
  ExistingPartsNeedTheirVpc:
    RuleCondition: !Equals [!Ref DatabaseVpc, ""]
    Assertions:
      - Assert: !And
          - !Equals [!Ref DatabaseGroup, ""]
          - !Equals [!Ref TargetGroup, ""]
          - !Equals [!Ref InternetGateway, ""]
          - !Equals [!Ref PrivateSubnets, ""]
        AssertDescription: DatabaseGroup, TargetGroup, InternetGateway and PrivateSubnets need DatabaseVpc.

Conditions:
  MakesVpc: !Equals [!Ref DatabaseVpc, ""]
  MakesSubnets: !Equals [!Ref PrivateSubnets, ""]
  HasThreeZones: !Equals [!Ref Zones, "3"]
  MakesThirdSubnet: !And [!Condition MakesSubnets, !Condition HasThreeZones]
  MakesGateway: !And [!Condition MakesSubnets, !Equals [!Ref InternetGateway, ""]]
  HasOnePort: !Equals [!Ref TargetPort, "0"]
  OpensDatabase: !Not [!Equals [!Ref DatabaseGroup, ""]]
  OpensTarget: !And
    - !Not [!Equals [!Ref TargetGroup, ""]]
    - !Not [!And [!Equals [!Ref TargetGroup, !Ref DatabaseGroup], !Condition HasOnePort]]

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Condition: MakesVpc
    Properties: {CidrBlock: !Ref Network, EnableDnsSupport: true, EnableDnsHostnames: true}
  SubnetA:
    Type: AWS::EC2::Subnet
    Condition: MakesSubnets
    Properties:
      VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc]
      AvailabilityZone: !Select [0, !GetAZs ""]
      CidrBlock: !If [MakesVpc, !Select [0, !Cidr [!Ref Network, 4, 12]], !Select [0, !Cidr [!Ref Network, 4, 8]]]
  SubnetB:
    Type: AWS::EC2::Subnet
    Condition: MakesSubnets
    Properties:
      VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc]
      AvailabilityZone: !Select [1, !GetAZs ""]
      CidrBlock: !If [MakesVpc, !Select [1, !Cidr [!Ref Network, 4, 12]], !Select [1, !Cidr [!Ref Network, 4, 8]]]
  SubnetC:
    Type: AWS::EC2::Subnet
    Condition: MakesThirdSubnet
    Properties:
      VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc]
      AvailabilityZone: !Select [2, !GetAZs ""]
      CidrBlock: !If [MakesVpc, !Select [2, !Cidr [!Ref Network, 4, 12]], !Select [2, !Cidr [!Ref Network, 4, 8]]]
  PrivateRoutes:
    Type: AWS::EC2::RouteTable
    Condition: MakesSubnets
    Properties: {VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc]}
  SubnetARoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: MakesSubnets
    Properties: {SubnetId: !Ref SubnetA, RouteTableId: !Ref PrivateRoutes}
  SubnetBRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: MakesSubnets
    Properties: {SubnetId: !Ref SubnetB, RouteTableId: !Ref PrivateRoutes}
  SubnetCRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: MakesThirdSubnet
    Properties: {SubnetId: !Ref SubnetC, RouteTableId: !Ref PrivateRoutes}

  # One NAT gateway is the way to Lambda, STS, Secrets Manager, ECR and CloudWatch. S3 has a free endpoint.
  PublicSubnet:
    Type: AWS::EC2::Subnet
    Condition: MakesSubnets
    Properties:
      VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc]
      AvailabilityZone: !Select [0, !GetAZs ""]
      CidrBlock: !If [MakesVpc, !Select [3, !Cidr [!Ref Network, 4, 12]], !Select [3, !Cidr [!Ref Network, 4, 8]]]
  Internet:
    Type: AWS::EC2::InternetGateway
    Condition: MakesGateway
  InternetAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Condition: MakesGateway
    Properties: {VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc], InternetGatewayId: !Ref Internet}
  PublicRoutes:
    Type: AWS::EC2::RouteTable
    Condition: MakesSubnets
    Properties: {VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc]}
  PublicSubnetRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: MakesSubnets
    Properties: {SubnetId: !Ref PublicSubnet, RouteTableId: !Ref PublicRoutes}
  RouteToInternet:
    Type: AWS::EC2::Route
    Condition: MakesSubnets
    # DependsOn cannot name a resource that may not exist.
    Metadata: {WaitsFor: !If [MakesGateway, !Ref InternetAttachment, nothing]}
    Properties:
      RouteTableId: !Ref PublicRoutes
      DestinationCidrBlock: 0.0.0.0/0
      GatewayId: !If [MakesGateway, !Ref Internet, !Ref InternetGateway]
  NatAddress:
    Type: AWS::EC2::EIP
    Condition: MakesSubnets
    Metadata: {WaitsFor: !If [MakesGateway, !Ref InternetAttachment, nothing]}
    Properties: {Domain: vpc}
  Nat:
    Type: AWS::EC2::NatGateway
    Condition: MakesSubnets
    Properties: {SubnetId: !Ref PublicSubnet, AllocationId: !GetAtt NatAddress.AllocationId}
  RouteToNat:
    Type: AWS::EC2::Route
    Condition: MakesSubnets
    Properties: {RouteTableId: !Ref PrivateRoutes, DestinationCidrBlock: 0.0.0.0/0, NatGatewayId: !Ref Nat}
  S3Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: MakesSubnets
    Properties:
      VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc]
      ServiceName: !Sub "com.amazonaws.${AWS::Region}.s3"
      RouteTableIds: [!Ref PrivateRoutes]

  # Lambda's pollers take the cluster's group, so it has to admit itself.
  Group:
    Type: AWS::EC2::SecurityGroup
    Properties: {VpcId: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc], GroupDescription: "Brokers, pollers, functions and capture"}
  GroupAdmitsItself:
    Type: AWS::EC2::SecurityGroupIngress
    Properties: {GroupId: !Ref Group, SourceSecurityGroupId: !Ref Group, IpProtocol: tcp, FromPort: 9098, ToPort: 9098}
  DatabaseAdmitsGroup:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: OpensDatabase
    Properties:
      GroupId: !Ref DatabaseGroup
      SourceSecurityGroupId: !Ref Group
      IpProtocol: tcp
      FromPort: !Ref DatabasePort
      ToPort: !Ref DatabasePort
  TargetAdmitsGroup:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: OpensTarget
    Properties:
      GroupId: !Ref TargetGroup
      SourceSecurityGroupId: !Ref Group
      IpProtocol: tcp
      FromPort: !If [HasOnePort, !Ref DatabasePort, !Ref TargetPort]
      ToPort: !If [HasOnePort, !Ref DatabasePort, !Ref TargetPort]

  BrokerSettings:
    Type: AWS::MSK::Configuration
    Properties:
      Name: !Ref AWS::StackName
      # MSK's default lets a replica that is behind become the leader, which loses acknowledged records.
      ServerProperties: |
        unclean.leader.election.enable=false
        default.replication.factor=3
        min.insync.replicas=2
        auto.create.topics.enable=false
  Cluster:
    Type: AWS::MSK::Cluster
    Properties:
      ClusterName: !Ref AWS::StackName
      KafkaVersion: !Ref KafkaVersion
      NumberOfBrokerNodes: !If [HasThreeZones, 3, 4]
      ConfigurationInfo: {Arn: !GetAtt BrokerSettings.Arn, Revision: !GetAtt BrokerSettings.LatestRevision.Revision}
      ClientAuthentication: {Sasl: {Iam: {Enabled: true}}}
      EncryptionInfo: {EncryptionInTransit: {ClientBroker: TLS, InCluster: true}}
      BrokerNodeGroupInfo:
        InstanceType: !Ref BrokerType
        ClientSubnets: !If
          - MakesSubnets
          - [!Ref SubnetA, !Ref SubnetB, !If [MakesThirdSubnet, !Ref SubnetC, !Ref "AWS::NoValue"]]
          - !Split [",", !Ref PrivateSubnets]
        SecurityGroups: [!Ref Group]
        StorageInfo: {EBSStorageInfo: {VolumeSize: !Ref BrokerStorageGiB}}

  # The brokers' addresses are not an attribute of the cluster, so a function asks for them.
  Brokers:
    Type: Custom::Brokers
    Properties: {ServiceToken: !GetAtt BrokersFunction.Arn, ServiceTimeout: 120, Cluster: !Ref Cluster}
  BrokersFunction:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: python3.14
      Handler: index.handler
      Timeout: 60
      Role: !GetAtt BrokersRole.Arn
      Code:
        ZipFile: |
          import boto3
          import cfnresponse

          def handler(event, context):
              try:
                  data = {}
                  if event["RequestType"] != "Delete":
                      found = boto3.client("kafka").get_bootstrap_brokers(ClusterArn=event["ResourceProperties"]["Cluster"])
                      data["List"] = found["BootstrapBrokerStringSaslIam"]
                  cfnresponse.send(event, context, cfnresponse.SUCCESS, data, "brokers")
              except Exception as error:
                  cfnresponse.send(event, context, cfnresponse.FAILED, {}, "brokers", reason=str(error))
  BrokersRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: binwake
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "kafka:GetBootstrapBrokers", Resource: "*"}

Outputs:
  Subnets:
    Value: !If
      - MakesSubnets
      - !If [MakesThirdSubnet, !Sub "${SubnetA},${SubnetB},${SubnetC}", !Sub "${SubnetA},${SubnetB}"]
      - !Ref PrivateSubnets
  SecurityGroup:
    Value: !Ref Group
  MskCluster:
    Value: !Select [1, !Split [":cluster/", !Ref Cluster]]
  KafkaBrokers:
    Value: !GetAtt Brokers.List
  Vpc:
    Value: !If [MakesVpc, !Ref Vpc, !Ref DatabaseVpc]
  RouteTable:
    Condition: MakesSubnets
    Description: The private subnets' routes, to which peering adds one.
    Value: !Ref PrivateRoutes
